package admin

import (
	"context"
	"errors"
)

// Wait returns once the application has caught up. progress may be nil.
func (c *Client) Wait(ctx context.Context, id string, progress func(Progress)) error {
	return errors.ErrUnsupported
}
