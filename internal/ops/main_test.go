package ops_test

import (
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/jobhook/jobhook"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var hourly = jobhook.RetryPolicy{MaxAttempts: 3, Base: time.Hour, Cap: time.Hour}
