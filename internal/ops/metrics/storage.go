package metrics

import (
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"paidonce/internal/ops/health"
)

var (
	diskFree   = prometheus.NewDesc("paidonce_disk_free_bytes", "Room on the database's disk.", nil, nil)
	diskNeeded = prometheus.NewDesc("paidonce_disk_needed_bytes", "With less room, the owner is warned.", nil, nil)
	replicaLag = prometheus.NewDesc("paidonce_replica_lag_seconds",
		"Time since the replica was last known to hold every change.", nil, nil)
)

// storage collects the figures of a database's disk and replica.
type storage struct{ path string }

func (storage) Describe(ch chan<- *prometheus.Desc) {
	ch <- diskFree
	ch <- diskNeeded
	ch <- replicaLag
}

func (s storage) Collect(ch chan<- prometheus.Metric) {
	disk, diskErr := health.ReadDisk(s.path)
	replica, replicaErr := health.FindReplica(s.path)
	if err := errors.Join(diskErr, replicaErr); err != nil {
		ch <- prometheus.NewInvalidMetric(diskFree, err)
		return
	}
	ch <- prometheus.MustNewConstMetric(diskFree, prometheus.GaugeValue, float64(disk.Free))
	ch <- prometheus.MustNewConstMetric(diskNeeded, prometheus.GaugeValue, float64(disk.Needed()))
	if replica != nil {
		ch <- prometheus.MustNewConstMetric(replicaLag, prometheus.GaugeValue, time.Since(replica.Confirmed).Seconds())
	}
}
