package cluster

import (
	"errors"
	"hash/fnv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

const (
	// DefaultKeep is how many backups a cluster keeps unless its file says.
	DefaultKeep = 28
	maxKeep     = 1000
	// maxSpread is the longest that a cluster's scheduled backup comes after the time that its schedule names.
	maxSpread = 30 * time.Minute
)

// Backup says where and when a cluster is backed up.
type Backup struct {
	Location string `json:"location" doc:"One of the organization's backup locations. The cluster is backed up there before each upgrade and each restore."`
	Schedule string `json:"schedule,omitempty" doc:"When else to back it up, in UTC: the five fields of cron, such as \"0 */6 * * *\", or @hourly, @daily, @weekly or @monthly. Default: never."`
	Keep     int    `json:"keep,omitempty" doc:"How many backups to keep, from 1 to 1,000. Default: 28."`
}

func parseSchedule(text string) (cron.Schedule, error) {
	// The library also takes time zones, and intervals that have no fixed start.
	if strings.Contains(text, "=") || strings.HasPrefix(text, "@every") {
		return nil, errors.New("it can have neither a time zone nor @every")
	}
	schedule, err := cron.ParseStandard(text)
	if err == nil && schedule.Next(time.Unix(0, 0).UTC()).IsZero() {
		err = errors.New("there is no such day")
	}
	return schedule, err
}

// NextBackup returns when a cluster's first scheduled backup after a moment is due, or zero if it has no schedule.
// Each cluster is late by an amount of its own, so that a fleet with one schedule is not backed up all at once.
func NextBackup(b Backup, clusterID string, after time.Time) time.Time {
	schedule, err := parseSchedule(b.Schedule)
	if err != nil {
		return time.Time{}
	}
	// The spread must not depend on the moment, and must fit between any two backups of a day.
	spread, at := maxSpread, schedule.Next(time.Unix(0, 0).UTC())
	for range 60 {
		next := schedule.Next(at)
		if next.IsZero() {
			break
		}
		spread, at = min(spread, next.Sub(at)), next
	}
	digest := fnv.New32a()
	digest.Write([]byte(clusterID))
	delay := time.Duration(digest.Sum32()%uint32(spread.Seconds())) * time.Second
	if next := schedule.Next(after.UTC().Add(-delay)); !next.IsZero() {
		return next.Add(delay)
	}
	return time.Time{}
}

func (v *validator) backup(s Spec) {
	b := s.Backup
	if b == (Backup{}) {
		return
	}
	v.name("backup.location", b.Location, MaxName)
	if _, err := parseSchedule(b.Schedule); b.Schedule != "" && err != nil {
		v.Add("backup.schedule", "%.100q is not a schedule such as \"0 */6 * * *\" or @daily: %.100s", b.Schedule, err.Error())
	}
	if b.Keep != 0 {
		v.between("backup.keep", b.Keep, 1, maxKeep)
	}
	if len(s.ControlPlane.Etcd.Endpoints) > 0 {
		v.Add("backup", "cannot be set with controlPlane.etcd, since Slipway does not run that etcd; back it up where you run it")
	}
}
