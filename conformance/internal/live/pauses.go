package live

import (
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/internal/awake"
)

// Pauses lists those of a world that began at a time which [awake.Now] returned.
func Pauses(began time.Time) (pauses []history.Pause) {
	for _, p := range awake.Pauses(began) {
		pauses = append(pauses, history.Pause{Start: p.Start.Sub(began), End: p.End.Sub(began)})
	}
	return pauses
}
