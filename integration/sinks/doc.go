// Package sinks kills and freezes processes that copy flights to real targets, and checks
// that each flight is there once. Each target is selected by environment variables:
//
//	KAPPA_POSTGRES=$(scripts/postgres start)
//	KAPPA_VALKEY=$(scripts/valkey start)
//	KAPPA_DUCKDB=$(scripts/conda-program duckdb duckdb-cli)   JSON Lines in a directory
//	KAPPA_S3=$(scripts/s3 start), and KAPPA_DUCKDB            Parquet in S3
//
// The flag -faults says how many kills, and how many freezes. KAPPA_FLIGHTS may name a gzipped
// JSON Lines file of flights to use instead of generated ones.
package sinks
