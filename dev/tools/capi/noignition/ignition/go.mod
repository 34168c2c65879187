module github.com/flatcar/ignition

go 1.26.0
