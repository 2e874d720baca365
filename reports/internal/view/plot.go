package view

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// Plot is one figure against the number of Services, with a line for each target.
type Plot struct {
	Title  string
	Series []Series
}

// Series is one target's values, by rising number of Services.
type Series struct {
	Name   string
	Points []Point
}

// Point is a value at a number of Services.
type Point struct {
	Services int
	Value    float64
}

// Place is a label at a point of a drawing of 360 by 200.
type Place struct {
	X, Y  float64
	Label string
}

// The area between the axes.
const plotLeft, plotRight, plotTop, plotBottom = 60, 330, 12, 170

func (p Plot) bounds() (sizes []int, most float64) {
	for _, s := range p.Series {
		for _, point := range s.Points {
			sizes, most = append(sizes, point.Services), max(most, point.Value)
		}
	}
	if most == 0 {
		most = 1
	}
	return slices.Compact(slices.Sorted(slices.Values(sizes))), most
}

// place spaces the numbers of Services by their logarithms.
func (p Plot) place(point Point) Place {
	sizes, most := p.bounds()
	share := 0.5
	if span := math.Log(float64(sizes[len(sizes)-1]) / float64(sizes[0])); span > 0 {
		share = math.Log(float64(point.Services)/float64(sizes[0])) / span
	}
	return Place{X: math.Round(plotLeft + share*(plotRight-plotLeft)), Y: math.Round(plotBottom - point.Value/most*(plotBottom-plotTop))}
}

// Dots places a series' points.
func (p Plot) Dots(s Series) (dots []Place) {
	for _, point := range s.Points {
		dot := p.place(point)
		dot.Label = fmt.Sprintf("%s: %.4g at %s", s.Name, point.Value, Count(point.Services, "Service"))
		dots = append(dots, dot)
	}
	return dots
}

// Line joins them, in the form of an SVG polyline.
func (p Plot) Line(s Series) string {
	var pairs []string
	for _, dot := range p.Dots(s) {
		pairs = append(pairs, fmt.Sprintf("%g,%g", dot.X, dot.Y))
	}
	return strings.Join(pairs, " ")
}

// Sizes labels the horizontal axis.
func (p Plot) Sizes() (ticks []Place) {
	sizes, _ := p.bounds()
	for _, size := range sizes {
		ticks = append(ticks, Place{X: p.place(Point{Services: size}).X, Label: fmt.Sprint(size)})
	}
	return ticks
}

// Levels labels the vertical axis.
func (p Plot) Levels() (ticks []Place) {
	sizes, most := p.bounds()
	for _, value := range []float64{0, most / 2, most} {
		ticks = append(ticks, Place{Y: p.place(Point{sizes[0], value}).Y, Label: fmt.Sprintf("%.4g", value)})
	}
	return ticks
}
