module github.com/corralcache/corral/interop

go 1.26.0

require github.com/corralcache/corral v0.0.0

replace github.com/corralcache/corral => ../
