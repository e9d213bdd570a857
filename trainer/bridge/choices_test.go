package bridge

import (
	"strings"
	"testing"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/trainer"
)

func TestChoicesThatDoNotFitTheEpisodesAreRefused(t *testing.T) {
	episodes := twoEpisodes()[:1]
	episodes[0].Jobs = episodes[0].Jobs[:5]
	for played, want := range map[string]string{
		``:                                   "played 0 episodes, and the workload has 1",
		`{"actions": [0]}`:                   "do not end where the episode does",
		`{"actions": [-1]}`:                  "actions",
		`{"action": [0]}`:                    `unknown field "action"`,
		`{"actions": [0, 0], "waits": [60]}`: "1 waits for 2 actions",
		`{"actions": [0` + strings.Repeat(",0", 100_000) + `]}`: "do not end where the episode does",
	} {
		contenders, err := ReadChoices(strings.NewReader(`[{"policy": "mine", "episodes": [`+played+`]}]`), 1)
		if err == nil {
			_, err = trainer.Compare(t.Context(), episodes, contenders, agent.DefaultOptions())
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", played, err, want)
		}
	}
}
