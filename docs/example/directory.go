package main

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

const (
	// teamLabel is the first part of a new directory's name.
	teamLabel = "example.com/team"
	// directoryKey is the key of the directory's name, in the identifiers and in the ConfigMap's data.
	directoryKey = "directory"
)

// directory keeps one directory under root, and writes its name into the ConfigMap for Pods to read.
type directory struct{ root *os.Root }

func (directory) Name() string { return "directory" }

func (d directory) EnsureCreated(ctx context.Context, obj any) error {
	volume := obj.(*corev1.ConfigMap)
	name := directoryName(ctx, volume)
	// Record first: after a crash, the teardown still knows what may exist.
	if err := chain.Record(ctx, map[string]string{directoryKey: name}); err != nil {
		return err
	}
	if err := chain.MayWrite(ctx); err != nil {
		return err
	}
	if err := d.root.MkdirAll(name, 0o750); err != nil {
		return err
	}
	if volume.Data[directoryKey] == name {
		return nil
	}
	return chain.Patch(ctx, func() {
		if volume.Data == nil {
			volume.Data = map[string]string{}
		}
		volume.Data[directoryKey] = name
	})
}

func (d directory) EnsureDeleted(ctx context.Context, obj any) error {
	if err := chain.MayWrite(ctx); err != nil {
		return err
	}
	// RemoveAll returns nil only once the directory is gone. A step whose
	// delete goes on in the background would hold here, and look again.
	return d.root.RemoveAll(directoryName(ctx, obj.(*corev1.ConfigMap)))
}

func (d directory) PlanDeleted(ctx context.Context, obj any) (chain.Plan, error) {
	name := directoryName(ctx, obj.(*corev1.ConfigMap))
	_, err := d.root.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return chain.Plan{}, nil
	}
	return chain.Plan{Deletes: []hold.Ref{{Kind: "Directory", Name: name}}}, err
}

// directoryName prefers the recorded name, which outlives a change of the team label.
// Identifiers can be edited, and travel with a copy of the object, so a recorded name
// counts only if it lies directly under the root and ends in this object's UID.
func directoryName(ctx context.Context, volume *corev1.ConfigMap) string {
	suffix := "_" + string(volume.UID)
	if name := chain.Recorded(ctx, directoryKey); strings.HasSuffix(name, suffix) && name == filepath.Base(name) {
		return name
	}
	return cmp.Or(volume.Labels[teamLabel], "shared") + suffix
}
