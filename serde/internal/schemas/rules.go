package schemas

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"
)

// ruleSet is what a registry asks of those who read or write a schema's records, such as to encrypt a
// field. kappa carries out none of it, so it must not handle a record to which a rule applies.
type ruleSet struct {
	Domain    []rule `json:"domainRules"`
	Encoding  []rule `json:"encodingRules"`
	Migration []rule `json:"migrationRules"`
	EnableAt  string `json:"enableAt"`
}

type rule struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Mode     string `json:"mode"`
	Disabled bool   `json:"disabled"`
}

// The occasions on which a rule may apply.
const (
	onWrite     = "WRITE"
	onRead      = "READ"
	onUpgrade   = "UPGRADE"
	onDowngrade = "DOWNGRADE"
)

var occasionsByMode = map[string][]string{
	onWrite: {onWrite}, onRead: {onRead}, "WRITEREAD": {onWrite, onRead},
	onUpgrade: {onUpgrade}, onDowngrade: {onDowngrade}, "UPDOWN": {onUpgrade, onDowngrade},
}

// checkRules fails if one of a schema's rules applies on the occasion. One of an unknown mode always does.
func (c *Client) checkRules(s stored, occasion string) error {
	// The others are not for a client to carry out.
	if slices.Contains([]string{"NONE", "GATEWAY", "SERVER"}, s.Rules.EnableAt) {
		return nil
	}
	for _, r := range slices.Concat(s.Rules.Domain, s.Rules.Encoding, s.Rules.Migration) {
		occasions, known := occasionsByMode[strings.ToUpper(r.Mode)]
		if (!known || slices.Contains(occasions, occasion)) && !r.Disabled && !slices.Contains(c.settings.IgnoreRules, r.Name) {
			return fmt.Errorf("schema %d has the %s rule %q (%s), which kappa does not carry out; use a subject without it, "+
				"or name it in the registry's Config.IgnoreRules if the records are right without it", s.ID, r.Type, r.Name, r.Mode)
		}
	}
	return nil
}

// checkWriting fails if a subject's last version has a rule for writers. A new version would inherit
// it, and to write under an older one would go round it.
func (c *Client) checkWriting(subject string) error {
	s, err := c.schemaByVersion(subject, latest)
	if err != nil {
		return unlessAbsent(err)
	}
	return c.checkRules(s, onWrite)
}

// checkReading fails if a rule applies to reading a writer's schema as the program's own.
func (c *Client) checkReading(writer stored, kind sr.SchemaType, own *Source) error {
	if err := c.checkRules(writer, onRead); err != nil || own == nil || writer.Schema.Schema == own.Text {
		return err
	}
	// A version's migration rules lead to it from the one before, and back.
	p := publisher{Client: c, kind: kind, lookupOnly: true, versions: map[string]int{}}
	to, err := p.publish(writer.Subject, own, false)
	if errors.Is(err, errNotRegistered) {
		// The program's schema could be on either side of the writer's.
		if err := c.checkRules(writer, onDowngrade); err != nil {
			return err
		}
		var last stored
		last, err = c.schemaByVersion(writer.Subject, latest)
		to = last.SubjectSchema
	}
	if err != nil || to.ID == writer.ID {
		return unlessAbsent(err)
	}
	from := writer.SubjectSchema
	if from.Version == 0 {
		if from, err = p.lookUp(writer.Subject, writer.Schema, sr.ShowDeleted); err != nil {
			return unlessAbsent(err)
		}
	}
	occasion := onUpgrade
	if to.Version < from.Version {
		occasion, from, to = onDowngrade, to, from
	}
	for version := from.Version + 1; version <= min(to.Version, from.Version+maxVersions); version++ {
		s, err := c.schemaByVersion(writer.Subject, version)
		if err == nil {
			err = c.checkRules(s, occasion)
		}
		if err := unlessAbsent(err); err != nil {
			return err
		}
	}
	return nil
}

// maxVersions bounds those that are searched for migration rules.
const maxVersions = 1000
