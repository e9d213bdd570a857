apiVersion: v2
name: roost
description: A deadline-aware scheduler for GPU training jobs that works beside kube-scheduler
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
