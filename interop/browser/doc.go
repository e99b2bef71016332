// Package browser tests the cache with real clients: headless Chromium and curl.
package browser
