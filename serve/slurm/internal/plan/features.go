package plan

import (
	"regexp"
	"slices"
	"strings"
)

var featureToken = regexp.MustCompile(`[&,|()]|[^&,|()]+`)

// satisfies reports whether a node's features meet a --constraint of names, &, | and parentheses.
// As in Slurm, & does not bind more tightly than |. Counts and brackets, which are about a job's
// nodes together, are not understood.
func satisfies(features []string, constraint string) (met, understood bool) {
	if strings.ContainsAny(constraint, "[]* ") {
		return false, false
	}
	type level struct{ met, or bool }
	levels := []level{{met: true}}
	add := func(met bool) {
		top := &levels[len(levels)-1]
		top.met = top.or && (top.met || met) || top.met && met
	}
	for _, token := range featureToken.FindAllString(constraint, -1) {
		switch top := &levels[len(levels)-1]; token {
		case "&", ",", "|":
			top.or = token == "|"
		case "(":
			levels = append(levels, level{met: true})
		case ")":
			if len(levels) == 1 {
				return false, false
			}
			levels = levels[:len(levels)-1]
			add(top.met)
		default:
			add(slices.Contains(features, token))
		}
	}
	return levels[0].met, len(levels) == 1
}
