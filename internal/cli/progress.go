package cli

import (
	"cmp"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
)

// Unknown is the total of work whose size is not known.
const Unknown = -1

// A Progress is a bar on standard error. It shows only on a terminal, and only
// once the work has turned out to be long.
type Progress struct {
	what  string
	total int
	done  int
	since time.Time
	shown bool
	bar   *progressbar.ProgressBar
}

// NewProgress returns a bar for total units of work.
func NewProgress(what string, total int) *Progress {
	return &Progress{what: what, total: total, since: time.Now(), shown: isTerminal(os.Stderr)}
}

// Add counts n units as done.
func (p *Progress) Add(n int) {
	p.done += n
	if p.bar == nil && p.shown && time.Since(p.since) > 200*time.Millisecond {
		p.bar = progressbar.NewOptions(cmp.Or(p.total, Unknown),
			progressbar.OptionSetDescription(p.what), progressbar.OptionSetWriter(os.Stderr), progressbar.OptionShowCount(),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	}
	if p.bar != nil {
		_ = p.bar.Set(p.done) // a bar that cannot be drawn is no reason to stop
	}
}

// Step counts one unit as done.
func (p *Progress) Step() { p.Add(1) }

// Close takes the bar off the screen.
func (p *Progress) Close() {
	if p.bar != nil {
		_ = p.bar.Finish()
	}
	p.bar, p.shown = nil, false
}

// UnlessPrinting hides the bar if results are going to a terminal too, where the
// two would garble each other.
func (p *Progress) UnlessPrinting() *Progress {
	p.shown = p.shown && !printsToTerminal()
	return p
}
