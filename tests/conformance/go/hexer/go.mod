module example.com/hexer

go 1.24
