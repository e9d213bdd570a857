package serve

import (
	"encoding/json"
	"flag"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/trace"
)

func init() { _ = flag.Set("rapid.seed", "1") }

func TestAnyTextThatIsLoggedReadsBackFromTheTrace(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"a", "a", " ", "\t", "\n", "\r", "\x00", `"`, "'", ",", ";", "#", "=", "-", "\ufeff", "\u200b", "\u00a0", "é", "e\u0301", "1,5", "none", "total", "job,submit,gpus,duration",
	})
	word := rapid.Map(rapid.SliceOfN(pieces, 0, 3), func(parts []string) string { return strings.Join(parts, "") })
	key := word.Filter(func(text string) bool { return text != "" && !strings.Contains(text, "=") })
	rapid.Check(t, func(drawn *rapid.T) {
		s := start(t, nil)
		defer s.stop()
		text := func() string { return word.Draw(drawn, "text") }
		amounts := func() map[string]float64 { return rapid.MapOfN(key, rapid.Just(5.0), 0, 3).Draw(drawn, "amounts") }
		request := env.Snapshot{Nodes: []env.Node{{Name: "n", Type: "a100", GPUs: 2}}, Running: []env.RunningJob{
			{Job: env.Job{Name: "odd pods", GPUs: 2, PodGPUs: 3, Duration: 5}, On: []string{"n:0", "n:1"}},
		}}
		names := rapid.SliceOfNDistinct(word.Filter(func(name string) bool { return name != "" }), 1, 8, rapid.ID).Draw(drawn, "names")
		for i, name := range names {
			job := env.Job{
				Name: name, GPUs: 1, Model: text(), User: text(), Account: text(), Title: text(), Image: text(), Search: text(), Priority: i / 4,
				Types: []string{text(), "a100"}, Nodes: []string{text(), "n"}, Resources: amounts(), RunTimes: amounts(),
			}
			job.RunTimes["a100"] = 60
			if i%2 == 1 && job.Model != "" {
				job.RunTimes, job.Steps = nil, 100
			}
			request.Pending = append(request.Pending, job)
		}
		s.answer(string(must(json.Marshal(request))))
		file := s.expect(200, "", "GET /v1/trace", "")
		if seen, err := trace.Read(strings.NewReader(file), "seen", trace.Options{}); err != nil || len(seen.Jobs) != 1+len(names) {
			drawn.Fatalf("%q gives %d jobs of %d: %v", file, len(seen.Jobs), 1+len(names), err)
		}
	})
}
