package console

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAnAnswerServesWhileTheNextIsMade(t *testing.T) {
	shared, release := newSharedAnswers(), make(chan struct{})
	first := shared.get("a", time.Time{}, time.Time{}, func() answer { return answer{status: http.StatusOK} })
	<-first.done
	later := first.began.Add(time.Nanosecond)
	assert.Same(t, first, shared.get("a", time.Time{}, later, func() answer {
		<-release
		panic("a fault in a handler")
	}))
	next := shared.get("a", later, later, nil)
	close(release)
	<-next.done
	assert.Equal(t, http.StatusInternalServerError, next.answer.status)
}
