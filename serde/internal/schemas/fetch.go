package schemas

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"

	"github.com/twmb/franz-go/pkg/sr"
)

// maxReferences bounds the schemas that one refers to, directly or not.
const maxReferences = 1000

// stored is a schema as a registry gives it. The library's type lacks some kinds of rules.
type stored struct {
	sr.SubjectSchema
	Rules ruleSet `json:"ruleSet"`
}

var errNotARegistry = errors.New("the answer is incomplete; check that the URL is a schema registry's")

func (c *Client) get(path string, params ...sr.Param) (stored, error) {
	return ask(c, func(ctx context.Context, server *sr.Client) (s stored, err error) {
		if err = server.Do(ctx, http.MethodGet, path, nil, &s); err == nil && s.Schema.Schema == "" {
			err = errNotARegistry
		}
		return s, err
	}, params...)
}

// contextPrefix matches the start of a subject that names its context, as in ":.team:orders-value".
var contextPrefix = regexp.MustCompile(`^:\.[^:]*:`)

// beside returns a subject in the context of another, unless it names its own.
func beside(other, subject string) string {
	if contextPrefix.MatchString(subject) {
		return subject
	}
	return contextPrefix.FindString(other) + subject
}

// schemaByID needs the subject because each context has its own ids. It returns a Protobuf schema
// as a descriptor in base64, if the registry can.
func (c *Client) schemaByID(id int, subject string, kind sr.SchemaType) (stored, error) {
	path, format := "/schemas/ids/"+strconv.Itoa(id), formatOf(kind)
	s, err := c.get(path, format, sr.Subject(subject))
	if isAbsent(err) {
		// The writer may name its subjects otherwise.
		s, err = c.get(path, format, sr.Subject(contextPrefix.FindString(subject)))
	}
	s.ID, s.Subject = id, beside(subject, cmp.Or(s.Subject, subject))
	return s, err
}

// schemaByGUID is schemaByID for an id that is the same in every context.
func (c *Client) schemaByGUID(guid, subject string, kind sr.SchemaType) (stored, error) {
	s, err := c.get("/schemas/guids/"+guid, formatOf(kind))
	s.Subject = beside(subject, cmp.Or(s.Subject, subject))
	return s, err
}

func formatOf(kind sr.SchemaType) (format sr.Param) {
	if kind == sr.TypeProtobuf {
		format = sr.Format("serialized")
	}
	return format
}

// latest stands for a subject's last version.
const latest = -1

func (c *Client) schemaByVersion(subject string, version int) (stored, error) {
	path := "/subjects/" + url.PathEscape(subject) + "/versions/"
	if version == latest {
		return c.get(path + "latest")
	}
	// Records outlive the deletion of their schemas.
	return c.get(path+strconv.Itoa(version), sr.ShowDeleted)
}

// referenced returns the texts of all that s refers to, each once and after what it refers to.
func (c *Client) referenced(s stored) ([]string, error) {
	var texts []string
	seen := map[sr.SubjectVersion]bool{}
	var visit func(string, []sr.SchemaReference) error
	visit = func(subject string, references []sr.SchemaReference) error {
		for _, ref := range references {
			at := sr.SubjectVersion{Subject: beside(subject, ref.Subject), Version: ref.Version}
			if seen[at] {
				continue
			}
			if seen[at] = true; len(seen) > maxReferences {
				return fmt.Errorf("it refers to more than %d schemas", maxReferences)
			}
			found, err := c.schemaByVersion(at.Subject, at.Version)
			if err != nil {
				return err
			}
			if err := visit(at.Subject, found.References); err != nil {
				return err
			}
			texts = append(texts, found.Schema.Schema)
		}
		return nil
	}
	err := visit(s.Subject, s.References)
	return texts, err
}
