// Package s3bucket keeps objects in Amazon S3, or in any storage that speaks its
// protocol. It is built on minio-go, which only programs that import it link.
//
// It has no default endpoint and looks for no credentials by itself: it uses what
// [Config] names.
package s3bucket
