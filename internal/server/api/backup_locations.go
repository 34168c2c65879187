package api

import (
	"context"
	"net/http"
	"reflect"

	"github.com/slipway/slipway/internal/model/backup"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
)

func (s *Server) backupLocationRoutes() {
	const all, one = organizationPath + "/backup-locations", organizationPath + "/backup-locations/{name}"
	handle(s, route{method: http.MethodGet, path: all, id: "listBackupLocations", role: resource.Viewer, summary: "List backup locations"},
		func(ctx context.Context, in *InOrganization) (*body[resource.Page[resource.BackupLocation]], error) {
			return whole(s.DB.BackupLocations.List(ctx, in.Org))
		})
	handle(s, route{method: http.MethodGet, path: one, id: "getBackupLocation", role: resource.Viewer, summary: "Get a backup location"},
		func(ctx context.Context, in *Named) (*body[resource.BackupLocation], error) {
			return ok(s.Locations.Get(ctx, in.Org, in.Name))
		})
	handle(s, route{
		method: http.MethodPut, path: one, id: "setBackupLocation", role: resource.Admin,
		summary: "Try a backup location, and make or change it", takes: reflect.TypeFor[resource.BackupLocation](),
	}, s.setBackupLocation)
	handle(s, route{
		method: http.MethodDelete, path: one, id: "deleteBackupLocation", role: resource.Admin,
		summary: "Forget a backup location that no cluster uses, and leave its backups",
	}, func(ctx context.Context, in *Named) (*struct{}, error) {
		return nil, orNotFound(s.DB.BackupLocations.Delete(ctx, in.Org, in.Name), "backup location", in.Name)
	})
	handle(s, route{
		method: http.MethodGet, path: one + "/key", id: "getBackupKey", role: resource.Admin,
		summary: "Export the keys that open a location's backups", audit: resource.CredentialIssued,
	}, func(ctx context.Context, in *Named) (*body[resource.BackupKey], error) {
		location, err := s.Locations.Get(ctx, in.Org, in.Name)
		if err != nil {
			return nil, err
		}
		keys, err := s.Locations.Keys(ctx, in.Org, location)
		return ok(resource.BackupKey{Key: keys.String()}, err)
	})
}

func (s *Server) setBackupLocation(ctx context.Context, in *namedBody) (*body[resource.BackupLocation], error) {
	location, problems := document.Decode[resource.BackupLocation](in.RawBody)
	nameFromPath(&problems, in.Name, &location.Name)
	if problems.Merge(backup.ValidateLocation(location)); len(problems) > 0 {
		return nil, failure.Refuse(problems)
	}
	if what := backup.NeedsOperator(location); what != "" && !callerOf(ctx).Operator {
		return nil, failure.New(failure.Forbidden, "only an operator can set a backup location that names %s", what)
	}
	return ok(location, s.Locations.Set(ctx, in.Org, location))
}
