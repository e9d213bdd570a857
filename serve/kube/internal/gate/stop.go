package gate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/roost/roost/serve/kube/internal/workload"
)

// Suspend has a Job's controller delete its pods, each with its grace period. The same write
// marks the Job as Roost's to resume. It fails if the Job has changed, since its owner may have suspended it.
func (k Keeper) Suspend(ctx context.Context, job *batchv1.Job, past workload.Past) (*batchv1.Job, error) {
	text, err := json.Marshal(past)
	if err != nil {
		return nil, err
	}
	return k.patchJob(ctx, job, true, object{
		"resourceVersion": job.ResourceVersion, "labels": object{workload.SuspendedLabel: "true"}, "annotations": object{workload.PastKey: string(text)},
	})
}

// Resume undoes [Keeper.Suspend].
func (k Keeper) Resume(ctx context.Context, job *batchv1.Job) (*batchv1.Job, error) {
	return k.patchJob(ctx, job, false, object{"uid": job.UID, "labels": object{workload.SuspendedLabel: nil}})
}

func (k Keeper) patchJob(ctx context.Context, job *batchv1.Job, suspend bool, metadata object) (*batchv1.Job, error) {
	body, err := json.Marshal(object{"metadata": metadata, "spec": object{"suspend": suspend}})
	if err != nil {
		return nil, err
	}
	patched, err := k.Jobs.Jobs(job.Namespace).Patch(ctx, job.Name, types.MergePatchType, body, metav1.PatchOptions{})
	if err != nil {
		return nil, fmt.Errorf("patching job %s/%s: %w", job.Namespace, job.Name, err)
	}
	return patched, nil
}

// resumeAll resumes every Job that Roost has suspended. One that fails does not stop the others.
func (k Keeper) resumeAll(ctx context.Context) error {
	suspended, err := k.Jobs.Jobs(metav1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: workload.SuspendedLabel})
	if err != nil {
		return fmt.Errorf("listing jobs: %w", err)
	}
	var failures []error
	for i := range suspended.Items {
		if _, err := k.Resume(ctx, &suspended.Items[i]); !apierrors.IsNotFound(err) {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}
