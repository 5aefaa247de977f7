// Package sinks kills and freezes processes that copy flights to real targets, and checks
// that each flight is there once. Each target is selected by environment variables:
//
//	KAPPA_POSTGRES=$(scripts/postgres start)
//	KAPPA_VALKEY=$(scripts/valkey start)
//	KAPPA_DUCKDB=$(scripts/conda-program duckdb duckdb-cli)   JSON Lines in a directory
//	KAPPA_S3=$(scripts/s3 start), and KAPPA_DUCKDB            Parquet in S3
//	KAPPA_DELTALAKE=$(scripts/deltalake)                      a Delta table in a directory
//	KAPPA_HDFS=$(scripts/hdfs start), and KAPPA_DELTALAKE     a Delta table in HDFS
//
// The flag -faults says how many kills, and how many freezes. KAPPA_FLIGHTS may name a gzipped
// JSON Lines file of flights to use instead of generated ones.
package sinks
