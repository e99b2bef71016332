package measure

// A Result is one line of the report.
type Result struct {
	Row, Peer    string
	Ours, Theirs string // the absolute figures
	Ratio        Ratio  // zero for a count
	// Target is empty for a peer that is shown only for reference.
	Target string
	// Need is the least median ratio that meets the target.
	Need float64
	Met  bool
	// Skipped says why nothing was measured.
	Skipped string
}
