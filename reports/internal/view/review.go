package view

// Review is the answer to whether an upgrade is safe.
type Review struct {
	// Scope says how many Services it is about.
	Scope    string
	Answers  []Answer
	Sections []Findings
}

// Answer is that to one of a review's questions.
type Answer struct {
	Question, Text string
	Status         Status
}

// Findings are those of one kind.
type Findings struct {
	Title  string
	Status Status
	Items  []Finding
}

// Finding is one cause, plan or note. Report is its upstream report, to which URL leads.
type Finding struct {
	Text, Report, URL string
	Facts             []Fact
	Scenarios         []string
}
