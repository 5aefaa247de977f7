// Package bucket is the object storage that snapshots of state are kept in.
//
// [Dir] keeps them in a directory, and package s3bucket in S3. Any other storage
// needs only to implement [Bucket].
package bucket
