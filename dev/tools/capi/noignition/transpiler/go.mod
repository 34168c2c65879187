module github.com/flatcar/container-linux-config-transpiler

go 1.26.0
