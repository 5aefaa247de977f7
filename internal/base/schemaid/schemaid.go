// Package schemaid names the headers in which Confluent's serializers may put the id of a schema.
package schemaid

// Header returns the name of the one for a key or for a value.
func Header(isKey bool) string {
	if isKey {
		return "__key_schema_id"
	}
	return "__value_schema_id"
}
