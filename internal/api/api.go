package api

import (
	"net/http"

	"paidonce/internal/shop"
)

func New(s *shop.Shop) http.Handler { return http.NotFoundHandler() }
