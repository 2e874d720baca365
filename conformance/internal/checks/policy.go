package checks

func (j *judging) policies() {}
