package env_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/roost/roost/env"
)

func TestARestartIsSecondsOrNever(t *testing.T) {
	for restart, fault := range map[string]string{
		`0`: "", `90.5`: "", `"never"`: "",
		`-1`: "restart: -1 is not between", `2e12`: "restart: 2e+12 is not between",
		`"90"`: `restart: "90" is neither`, `true`: "restart: true is neither",
	} {
		text := `{"job":"a","submit":0,"gpus":1,"duration":5,"restart":` + restart + `}`
		var job env.Job
		err := json.Unmarshal([]byte(text), &job)
		if err == nil {
			err = job.Validate()
		}
		if (err == nil) != (fault == "") || err != nil && !strings.Contains(err.Error(), fault) {
			t.Errorf("%s: got %v, want %q", restart, err, fault)
		}
		if back, _ := json.Marshal(job); fault == "" && (string(back) != text || job.Restart.Never() != (restart == `"never"`)) {
			t.Errorf("%s is read as %v and written as %s", restart, *job.Restart, back)
		}
	}
}
