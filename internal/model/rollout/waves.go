package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway/slipway/internal/model/resource"
)

var defaultWaves = []resource.WaveSpec{{Count: 1}, {Percent: 10}, {Percent: 100}}

// ParseWaves reads the command line's form, such as 1,10%,100% or env=test,50%. With no text, it returns the default.
func ParseWaves(text string) ([]resource.WaveSpec, error) {
	if text == "" {
		return slices.Clone(defaultWaves), nil
	}
	var waves []resource.WaveSpec
	for part := range strings.SplitSeq(text, ",") {
		part = strings.TrimSpace(part)
		number, isPercent := strings.CutSuffix(part, "%")
		size, err := strconv.Atoi(number)
		switch key, value, isLabel := strings.Cut(part, "="); {
		case isLabel:
			waves = append(waves, resource.WaveSpec{Selector: map[string]string{key: value}})
		case err != nil:
			return nil, fmt.Errorf("%q is not a wave; give a count, a percentage or a label, as in 1,env=test,100%%", part)
		case isPercent:
			waves = append(waves, resource.WaveSpec{Percent: size})
		default:
			waves = append(waves, resource.WaveSpec{Count: size})
		}
	}
	return waves, nil
}

// Divide deals members out in order, and returns the waves and the number of each member's. members has their labels.
// Those that are left over form a last wave, with the settings of the one before. A wave that gets nobody is dropped,
// and the next one takes over its approvers.
func Divide(s resource.RolloutSpec, members []map[string]string) (waves []resource.Wave, numbers []int, warnings []string) {
	specs := s.Waves
	if len(specs) == 0 {
		specs = defaultWaves
	}
	rest := specs[len(specs)-1]
	rest.Count, rest.Percent, rest.Selector = 0, 100, nil
	numbers = make([]int, len(members))
	var approvers []string
	// unapproved is set while an approval that was asked for has no wave.
	unapproved := false
	for i, spec := range append(slices.Clone(specs), rest) {
		size := take(spec, members, numbers, len(waves)+1)
		if len(spec.Approvers) > 0 {
			approvers, unapproved = spec.Approvers, unapproved || i < len(specs)
		}
		if size == 0 {
			if len(spec.Selector) > 0 {
				warnings = append(warnings, fmt.Sprintf("The wave for %s has no cluster to change.", labels.Set(spec.Selector)))
			}
			continue
		} else if i == len(specs) {
			warnings = append(warnings, fmt.Sprintf("The waves leave %d of the clusters over, which form a last one.", size))
		}
		waves = append(waves, resource.Wave{
			Number: len(waves) + 1, State: resource.WavePending, Approvers: approvers,
			Parallel: cmp.Or(spec.Parallel, s.Parallel, defaultParallel), Soak: cmp.Or(spec.Soak, s.Soak, "0s"),
		})
		approvers, unapproved = nil, false
	}
	if unapproved {
		warnings = append(warnings, "The earlier waves take every cluster, so the last approval is never asked for.")
	}
	return waves, numbers, warnings
}

// take gives a number to the members of a wave, and returns how many they are.
func take(spec resource.WaveSpec, members []map[string]string, numbers []int, number int) (size int) {
	limit := cmp.Or(spec.Count, (len(members)*spec.Percent+99)/100, len(members))
	for i, member := range members {
		if size < limit && numbers[i] == 0 && Selects(spec.Selector, member) {
			numbers[i], size = number, size+1
		}
	}
	return size
}

// Selects reports whether a cluster has all of a selector's labels.
func Selects(selector, has map[string]string) bool {
	return labels.SelectorFromValidatedSet(selector).Matches(labels.Set(has))
}

// SoakOf returns a wave's.
func SoakOf(w resource.Wave) time.Duration {
	soak, _ := resource.ParseSpan(w.Soak)
	return soak
}
