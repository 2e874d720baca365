package sandbox

// View is how the files that some of a machine's processes see differ from the machine's.
type View struct {
	// Root is a folder that becomes their root, as an image does a container's. It is never written to.
	// The machine's /proc, /sys, /dev and /run stay in view.
	Root   string
	Mounts []Mount
}

// Mount shows a file or folder at a path, which is made where it is missing. No real folder gains an entry by
// that, and what is written there reaches the source only if that is the machine's own.
type Mount struct{ Source, Target string }
