package webhook_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/roost/roost/serve/kube/internal/fixture"
	"github.com/roost/roost/serve/kube/internal/webhook"
)

func post(body []byte) *httptest.ResponseRecorder {
	handler := webhook.Handler{Schedulers: []string{"default-scheduler"}, Template: func(_ context.Context, _, name string) (*resourcev1.ResourceClaimTemplate, error) {
		template := fixture.Template(name, "")
		switch request := template.Spec.Spec.Devices.Requests[0].Exactly; name {
		case "missing":
			return nil, errors.New("not found")
		case "picky":
			request.Selectors = []resourcev1.DeviceSelector{{}}
		case "network":
			request.DeviceClassName = "nic.example.com"
		}
		return template, nil
	}}
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, httptest.NewRequest(http.MethodPost, "/", bytes.NewReader(body)))
	return recorder
}

func TestAdmission(t *testing.T) {
	const gate = `{"op":"add","path":"/spec/schedulingGates","value":[{"name":"roost/queue"}]}`
	const leaves = "Roost leaves this pod to kube-scheduler: "
	for settings, want := range map[string]string{
		"":                 "[" + gate + "]",
		"gpus=0":           "",
		"node=n":           "",
		"gate=roost/queue": "",
		"claim=network":    "",

		"scheduler=volcano":                      "",
		"owner=apps/v1/ReplicaSet/web":           "",
		"label:hub.jupyter.org/username=someone": "",
		"owner=apps/v1/ReplicaSet/w duration=1h": "[" + gate + "]",

		"claim=whole label:kueue.x-k8s.io/queue-name=q": "[" + gate + "]",

		"gate=other": `[{"op":"add","path":"/spec/schedulingGates","value":[{"name":"other"},{"name":"roost/queue"}]}]`,
		"claim=whole": `[{"op":"replace","path":"/spec/resourceClaims/0","value":{"name":"gpu","resourceClaimName":"roost-7"}},` +
			`{"op":"add","path":"/metadata/annotations","value":{"roost/claim-v1":"{\"name\":\"roost-7\",\"request\":\"gpu\",\"count\":1}"}},` + gate + "]",
		"roost/node=n roost/gpus=a decided-at=2030-01-01T00:00:00Z nvidia.com/use-gpuuuid=a": `[{"op":"add","path":"/metadata/annotations","value":{}},` + gate + "]",

		"claim=missing":            leaves + "claim template missing: not found",
		"claim=picky":              leaves + "claim template picky: it has selectors, tolerations or constraints",
		"nvidia.com/use-gpuuuid=a": leaves + "it chooses its own GPUs with nvidia.com/use-gpuuuid",
	} {
		review := admissionv1.AdmissionReview{Request: &admissionv1.AdmissionRequest{
			UID: "7", Operation: admissionv1.Create, Kind: metav1.GroupVersionKind{Kind: "Pod"}, Object: runtime.RawExtension{Object: fixture.Pod("a " + settings)},
		}}
		body, err := json.Marshal(review)
		if err := errors.Join(err, json.Unmarshal(post(body).Body.Bytes(), &review)); err != nil {
			t.Fatal(err)
		}
		answer := review.Response
		if got := fmt.Sprintf("%s%s", answer.Patch, strings.Join(answer.Warnings, "")); got != want || !answer.Allowed || answer.UID != "7" {
			t.Errorf("%q: got %s (allowed: %v), want %s", settings, got, answer.Allowed, want)
		}
	}
}

func TestABodyThatIsNoReviewIsRefused(t *testing.T) {
	for _, body := range []string{"", "{}", "[1]", `{"request": "` + strings.Repeat("x", 5<<20) + `"}`} {
		if status := post([]byte(body)).Code; status != http.StatusBadRequest {
			t.Errorf("%.20q: status %d", body, status)
		}
	}
}
