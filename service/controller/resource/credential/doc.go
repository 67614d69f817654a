// Package credential holds the credential chain's only step, and its tests. The
// chains that use a Secret protect it through service/internal/credential.
package credential
