package admin

import (
	"net/http"

	"paidonce/internal/mail"
	"paidonce/internal/shop"
)

func New(s *shop.Shop, mailer *mail.Mailer) http.Handler { return http.NotFoundHandler() }
