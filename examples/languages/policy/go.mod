module policy

go 1.22
