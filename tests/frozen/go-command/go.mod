module team

go 1.22
