package workload

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/roost/roost/serve/kube/internal/inventory"
)

// An Object is what Roost reads of a framework's custom resource. One type serves for all
// kinds and versions, which spares a dependency on each.
type Object struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		// PodGroups.
		MinMember        int
		SchedulingPolicy struct{ Gang struct{ MinCount int } }

		// A JobSet. Its StartupPolicy is an object, and that of a LeaderWorkerSet a word.
		ReplicatedJobs []replicatedJob
		StartupPolicy  any

		// Kubeflow's jobs.
		PyTorch       map[string]replicas `json:"pytorchReplicaSpecs"`
		TensorFlow    map[string]replicas `json:"tfReplicaSpecs"`
		MPI           map[string]replicas `json:"mpiReplicaSpecs"`
		XGBoost       map[string]replicas `json:"xgbReplicaSpecs"`
		Paddle        map[string]replicas `json:"paddleReplicaSpecs"`
		JAX           map[string]replicas `json:"jaxReplicaSpecs"`
		ElasticPolicy struct{ MinReplicas *int }
		RunPolicy     struct{ ActiveDeadlineSeconds int64 }

		// A RayCluster.
		EnableInTreeAutoscaling bool
		HeadGroupSpec           struct{ Template template }
		WorkerGroupSpecs        []struct {
			Replicas, MaxReplicas   *int
			MinReplicas, NumOfHosts int
			Suspend                 bool
			Template                template
		}
	}
}

// ParseObject reads an object's JSON. A field of another type than expected counts as absent.
func ParseObject(text []byte) *Object {
	object := new(Object)
	_ = json.Unmarshal(text, object)
	return object
}

type replicas struct {
	Replicas *int
	Template template
}

type replicatedJob struct {
	Name      string
	Replicas  *int
	DependsOn []struct{}
	Template  struct {
		Spec struct {
			Parallelism, Completions *int
			Template                 template
		}
	}
}

// A template is that of a pod. Its amounts stay text, since nothing has checked them.
type template struct {
	Spec struct{ Containers []container }
}

type container struct {
	Resources struct {
		Limits map[corev1.ResourceName]json.RawMessage
		Claims []struct{}
	}
}

// asksForGPUs takes any claim to be for them.
func (t *template) asksForGPUs() bool {
	return slices.ContainsFunc(t.Spec.Containers, func(c container) bool {
		gpus := string(c.Resources.Limits[inventory.ResourceGPU])
		return len(c.Resources.Claims) > 0 || gpus != "" && gpus != "0" && gpus != `"0"`
	})
}
