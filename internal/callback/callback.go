package callback

import (
	"context"
	"errors"

	"paidonce/internal/job"
	"paidonce/internal/shop"
)

const Slots = 16

type Sender struct{}

func New(s *shop.Shop) (*Sender, error) { return &Sender{}, nil }

func (*Sender) Run(ctx context.Context, j job.Job, finish job.Finish) error {
	return errors.New("todo")
}
