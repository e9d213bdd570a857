package trace

import (
	"fmt"
	"strings"

	"github.com/roost/roost/env"
)

// A scenario draws a workload together with the cluster and profile that suit it.
type scenario struct {
	name string
	draw func(seed uint64) (*env.Cluster, []env.Job, error)
}

var scenarios = []scenario{
	{"cuckoo", cuckooScenario},
	{"hydra", hydraLight.draw},
	{"hydra-heavy", hydraHeavy.draw},
	{"plan", nightBatch.draw},
	{"primal-dual", primalDualScenario},
	{"sampling", samplingScenario},
	{"disc", discScenario},
}

// Scenarios lists the names that [Scenario] knows.
func Scenarios() []string {
	var names []string
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	return names
}

// Scenario draws one episode of the home workload of a published method.
func Scenario(name string, seed uint64) (*env.Cluster, []env.Job, error) {
	for _, s := range scenarios {
		if s.name == name {
			return s.draw(seed)
		}
	}
	return nil, nil, fmt.Errorf("scenario: %q is not one of %s", name, strings.Join(Scenarios(), ", "))
}
