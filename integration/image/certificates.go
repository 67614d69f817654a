package main

import (
	"encoding/pem"
	"errors"
	"iter"

	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// encodeRoots returns the roots as one PEM file. It leaves out those that Mozilla
// trusts only up to a date: PEM cannot say that, so they would be trusted in full.
func encodeRoots(roots iter.Seq[bundle.Root]) ([]byte, error) {
	var file []byte
	for root := range roots {
		if root.Constraint == nil {
			file = append(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	if len(file) == 0 {
		return nil, errors.New("found no CA certificates, without which the image could not reach any cloud")
	}
	return file, nil
}
