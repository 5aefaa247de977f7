package kafka

import (
	"crypto/tls"
	"fmt"
)

// Credentials is a login, or why the user's arguments made none. The zero value is no login.
type Credentials struct {
	Login *Login
	Err   error
}

// Secure checks the user's security settings, and takes them over.
func (cfg *Config) Secure(settings *tls.Config, c Credentials) error {
	if c.Err != nil {
		return fmt.Errorf("Config.Security.SASL %w", c.Err)
	}
	cfg.TLS, cfg.Login = settings.Clone(), c.Login
	return nil
}
