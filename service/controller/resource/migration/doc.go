// Package migration is the folder of the migration chain's steps, one package
// each, and of their tests. What the steps share is in internal/pool.
// service/controller/migration.go lists them in order, and docs/migration.md
// says what they do for a user.
package migration
