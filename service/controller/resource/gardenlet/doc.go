// Package gardenlet is the folder of the gardenlet chain, which runs a Gardener
// gardenlet in a seed cluster and removes it once nothing uses its Seed.
//
// Each package below is one step, except conditions, which writes an
// installation's status, and internal, which holds what the steps share. The
// order of the steps is in service/controller/gardenlet.go. Their tests are in
// this folder, one file for each.
package gardenlet
