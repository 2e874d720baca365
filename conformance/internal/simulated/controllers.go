package simulated

func (w *world) addControllers() error { return nil }
