// Package shares names the annotations by which EndpointSlices divide a Service port's new flows
// unevenly. The gateway controller writes them, and the node agent reads them.
package shares

const (
	// Name groups slices into one share.
	Name = "networking.throughline.test/share"
	// Weight is the share's part of the port's new flows. A share with no usable endpoint refuses its part.
	Weight = "networking.throughline.test/weight"
	// MaxWeight bounds the weight of one share: that of sixteen references to one backend.
	MaxWeight = 16_000_000
)
