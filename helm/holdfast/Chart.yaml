apiVersion: v2
name: holdfast
description: Builds and tears down cluster infrastructure, and holds every deletion until it is safe
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.29.0-0"
