// Package bucket is the object storage for snapshots of state, and for the files of a sink.
//
// [Dir] keeps them in a directory, and package s3bucket in S3. Any other storage
// needs only to implement [Bucket].
package bucket
