namespace: search
image: getmeili/meilisearch:v1.15
