package egress

import (
	"net/http"
	"net/url"
)

// Client returns a new client that sends through the gate. It keeps no cookies
// and follows no redirect: a 3xx reply is returned like any other.
//
// Like every [http.Client] it wraps errors in a [*url.Error], whose text quotes
// the whole URL. Log or show that error's Err, which holds no path or query.
func (g *Gate) Client() *http.Client {
	return &http.Client{
		Transport: clientTransport{g},
		CheckRedirect: func(*http.Request, []*http.Request) error {
			return http.ErrUseLastResponse
		},
	}
}

// clientTransport drops a Location header that does not parse. An http.Client
// parses it before asking whether to follow it, and on failure would lose the
// reply and return an error that quotes the header.
type clientTransport struct{ *Gate }

func (t clientTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.Gate.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if location := resp.Header.Get("Location"); location != "" {
		if _, err := url.Parse(location); err != nil {
			resp.Header.Del("Location")
		}
	}
	return resp, nil
}
