package runner

func (r *run) beforeGatewaysSettle() error { return nil }
func (r *run) afterGatewaysSettle() error  { return nil }
