module github.com/kappa/kappa

go 1.26
