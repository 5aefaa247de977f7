// Package parquetfile is the Parquet format for package filesink. It is built on parquet-go,
// which only programs that import it link.
package parquetfile
