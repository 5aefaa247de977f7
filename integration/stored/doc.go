// Package stored has only tests. They take up applications that earlier versions of kappa left
// behind, in Kafka, on disk and in a bucket, and check that those end as if never stopped.
//
// A release that changes a stored format adds a fixture, and alters none:
//
//	go test ./integration/stored -run Write -write testdata/NAME.zip
package stored
