package report

import (
	"cmp"
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// The chart's measures, in pixels.
const (
	chartWidth = 760
	barsLeft   = 260
	barsWidth  = 440
	lineHeight = 24
)

// The chart has a background of its own, since a page's theme need not be the one that an image is told of.
const chartStyle = `text{font:13px system-ui,sans-serif;fill:#1f2328}.head{font-weight:600}.note{fill:#59636e}
.page{fill:#fff;stroke:#d1d9e0}.met{fill:#54aeff}.missed{fill:#f0a05a}.target{stroke:#1f2328;stroke-width:2}.par{stroke:#59636e;stroke-dasharray:2 2}
@media(prefers-color-scheme:dark){text{fill:#f0f6fc}.note{fill:#9198a1}.page{fill:#0d1117;stroke:#3d444d}
.met{fill:#1f6feb}.missed{fill:#bd561d}.target{stroke:#f0f6fc}.par{stroke:#9198a1}}`

// Chart returns an SVG image of the ratios of records per CPU-second to other systems', with their targets.
func Chart(rows []Row) string {
	// Of Nexmark, it has the mean and the extremes.
	type bar struct {
		title         string
		ratio, target float64
	}
	peers := []string{"Kafka Streams", "Flink"}
	bars, most, missed := map[string][]bar{}, 1.0, false
	var queries []bar
	for _, r := range rows {
		b := bar{r.Title, median(r.ratios(PerCPU)), r.Targets[PerCPU]}
		if i := slices.IndexFunc(peers, func(peer string) bool { return strings.HasPrefix(r.best().Name, peer) }); i < 0 || math.IsNaN(b.ratio) {
			continue
		} else if r.Nexmark {
			queries = append(queries, b)
		} else {
			bars[peers[i]] = append(bars[peers[i]], b)
		}
	}
	if slices.SortFunc(queries, func(a, b bar) int { return cmp.Compare(a.ratio, b.ratio) }); len(queries) > 0 {
		worst, best := queries[0], queries[len(queries)-1]
		worst.title, best.title = "its worst: "+worst.title, "its best: "+best.title
		bars["Flink"] = append(bars["Flink"], bar{"Nexmark, geometric mean", nexmark(rows), nexmarkTarget}, best, worst)
	}
	for _, b := range slices.Concat(bars[peers[0]], bars[peers[1]]) {
		most, missed = max(most, b.ratio, b.target), missed || b.ratio < b.target
	}
	x := func(ratio float64) float64 { return barsLeft + barsWidth*ratio/most }

	var b strings.Builder
	y := 4
	text := func(x float64, attributes, s string) {
		fmt.Fprintf(&b, `<text x="%.1f" y="%d" %s>%s</text>`+"\n", x, y, attributes, html.EscapeString(s))
	}
	mark := func(class string, x float64) {
		fmt.Fprintf(&b, `<path class="%s" d="M%.1f %dv20"/>`+"\n", class, x, y-15)
	}
	for _, peer := range peers {
		y += lineHeight + 4
		text(16, `class="head"`, "kappa's records per CPU-second, as a multiple of the best of "+peer)
		for _, r := range bars[peer] {
			y += lineHeight
			ratio, target, class := r.ratio, r.target, "met"
			if ratio < target {
				class = "missed"
			}
			text(barsLeft-10, `text-anchor="end"`, r.title)
			fmt.Fprintf(&b, `<rect class="%s" x="%d" y="%d" width="%.1f" height="14"/>`+"\n", class, barsLeft, y-12, x(ratio)-barsLeft)
			if mark("par", x(1)); target > 0 {
				mark("target", x(target))
			}
			text(x(max(ratio, target, 1))+8, `class="head"`, fmt.Sprintf("%.1f×", ratio))
		}
	}
	y += lineHeight + 8
	mark("par", barsLeft)
	text(barsLeft+8, `class="note"`, "the peer")
	mark("target", barsLeft+90)
	text(barsLeft+98, `class="note"`, "target")
	if missed {
		fmt.Fprintf(&b, `<rect class="missed" x="%d" y="%d" width="14" height="14"/>`+"\n", barsLeft+165, y-12)
		text(barsLeft+185, `class="note"`, "target missed")
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img">
<title>kappa's records per CPU-second, as multiples of its peers'</title>
<style>%[3]s</style>
<rect class="page" x=".5" y=".5" width="%[4]d" height="%[5]d" rx="6"/>
%[6]s</svg>
`, chartWidth, y+18, chartStyle, chartWidth-1, y+17, &b)
}
