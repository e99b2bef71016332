package httpcache

import (
	"net/http"

	"github.com/corralcache/corral/metrics"
)

// relay serves a request that is not cached, holding back up to limit bytes of its
// response. It calls intervene before anything reaches the client, and again when
// the handler returns or panics if that is later.
func relay(w http.ResponseWriter, r *http.Request, next http.Handler, limit int64, intervene func(*recorder)) {
	var rec *recorder
	rec = newRecorder(r.Context(), w, limit, 0, func(metrics.Reason) bool {
		intervene(rec)
		return true
	})
	defer func() {
		rec.stop()
		intervene(rec)
		rec.finish()
	}()
	next.ServeHTTP(rec, r)
}
