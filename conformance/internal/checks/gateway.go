package checks

func (j *judging) gateways() {}
